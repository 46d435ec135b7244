// Makes server.go run Go's CPU profiler, and nothing else of runtime/pprof.
package main

import (
	"io"
	"log"
	"runtime"
	"runtime/pprof"
)

func init() {
	runtime.MemProfileRate = 0
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		log.Fatal(err)
	}
}
