// first_thread COMMAND...: on SIGHUP, execs COMMAND from the process's first thread.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

func init() { runtime.LockOSThread() }

func main() {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	<-hangups
	panic(syscall.Exec(os.Args[1], os.Args[1:], os.Environ()))
}
