// For answers.go: an app that sets its own sampling rate, from the variable RATE.
package main

import (
	"os"
	"runtime"
	"strconv"
)

func init() { runtime.MemProfileRate, _ = strconv.Atoi(os.Getenv("RATE")) }
