// Built together with split.go, this lets Go's own CPU profiler be measured on the same work.
package main

import (
	"io"
	"os"
	"runtime/pprof"
)

func init() {
	if os.Getenv("OWN_PROFILER") != "" {
		pprof.StartCPUProfile(io.Discard)
	}
}
