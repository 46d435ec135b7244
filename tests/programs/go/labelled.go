// Scenes for answers.go that import runtime/pprof, which keeps the heap sampler on.
package main

import (
	"context"
	"io"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"
)

func under(run func(), labels ...string) {
	pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) { run() })
}

func init() {
	scenes["own profile"] = func(int) { pprof.WriteHeapProfile(io.Discard) }
	scenes["labels"] = func(int) {
		var twelve []string
		for i := 0; i < 12; i++ {
			twelve = append(twelve, "key"+strconv.Itoa(i), strconv.Itoa(i))
		}
		go under(receive, "tenant", "<b>\"é\"", "long", strings.Repeat("x", 1000))
		go under(sleep, twelve...)
		under(func() { work(1500 * time.Millisecond) }, "route", "/cart")
		under(func() { work(500 * time.Millisecond) }, "route", "/search")
		time.Sleep(100 * time.Millisecond)
	}
	scenes["ids"] = func(count int) {
		for i := 0; i < count; i++ {
			go under(receive, "id", strconv.Itoa(i), "route", "/cart")
		}
		settle()
		settle()
	}
}
