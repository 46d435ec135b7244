// Serves a light, steady load for ever: some computing, some garbage, and a bounded cache.
package main

import (
	"fmt"
	"strings"
	"time"
)

//go:noinline
func handleOrder(number int) string {
	var text strings.Builder
	for item := 0; item < 8000; item++ {
		fmt.Fprintf(&text, "%d:%d ", item, item*number%97)
	}
	return text.String()
}

var cache [50]string

func main() {
	for order := 0; ; order++ {
		cache[order%50] = handleOrder(order)
		time.Sleep(100 * time.Millisecond)
	}
}
