// Two threads among twenty read the clock for two seconds. Prints the percentage of their time that went in short
// pauses, which is what a profiler takes from them. With OWN_PROFILER set, Go's CPU profiler runs meanwhile.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

const (
	span     = 2 * time.Second
	shortest = 2 * time.Microsecond
	longest  = time.Millisecond // a longer pause is another process's turn
)

func watchClock(share chan float64) {
	var paused, away time.Duration
	start := time.Now()
	for last := time.Duration(0); last < span; {
		now := time.Since(start)
		if gap := now - last; gap > longest {
			away += gap
		} else if gap > shortest {
			paused += gap
		}
		last = now
	}
	share <- 100 * paused.Seconds() / (span - away).Seconds()
}

func main() {
	for i := 0; i < 15; i++ {
		go func() {
			runtime.LockOSThread()
			time.Sleep(time.Hour)
		}()
	}
	if os.Getenv("OWN_PROFILER") != "" {
		pprof.StartCPUProfile(io.Discard)
	}
	share := make(chan float64)
	go watchClock(share)
	go watchClock(share)
	fmt.Println((<-share + <-share) / 2)
}
