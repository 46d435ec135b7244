// A program with known answers: split MODE CPU_SECONDS [IDLE_THREADS]
//
// It works on two goroutines until it has used that much CPU time, then prints the nanoseconds. SIGTERM ends it with
// status 42. It imports little, so that each build mode compiles quickly.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var (
	sink  uint64
	modes = map[string]func(){"split": split, "runtime": inRuntime, "bursts": bursts, "idle": idle}
)

// Has no frame, so frame pointers alone would skip its caller.
//
//go:noinline
func spin(count int) uint64 {
	state := uint64(count)
	for i := 0; i < count; i++ {
		state = state*6364136223846793005 + 1
	}
	return state
}

func inlined(count int) uint64 {
	return spin(count) + 1 // the inlined line
}

const tenth = 40000000

//go:noinline
func sixty() { sink += spin(6 * tenth) }

//go:noinline
func thirty() { sink += inlined(3 * tenth) } // the calling line

//go:noinline
func ten() { sink += spin(tenth) }

func split() {
	sixty()
	thirty()
	ten()
}

var garbage []byte

//go:noinline
func allocate() {
	for i := 0; i < 2000; i++ {
		garbage = make([]byte, 64<<10)
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 400000; i++ {
		sink += uint64(time.Now().UnixNano())
	}
}

//go:noinline
func descend(depth int) int {
	var room [8]int
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + room[depth%8]
}

func growStacks() {
	done := make(chan int)
	for i := 0; i < 300; i++ {
		go func() { done <- descend(300) }()
		<-done
	}
}

// Leaves the goroutine's stack in each way that the runtime has.
func inRuntime() {
	allocate()
	readClock()
	growStacks()
}

//go:noinline
func brief() { sink += spin(tenth / 40) }

//go:noinline
func steady() { sink += spin(tenth) }

// The same work twice: in one go, and in pieces much shorter than the sampling period.
func bursts() {
	steady()
	for i := 0; i < 40; i++ {
		brief()
		time.Sleep(time.Millisecond)
	}
}

func idle() { time.Sleep(time.Hour) }

func cpuTime() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func report(signals chan os.Signal) {
	for received := range signals {
		switch received {
		case syscall.SIGTERM:
			os.Exit(42)
		case syscall.SIGHUP:
			syscall.Exec(os.Getenv("NEXT"), []string{"next", "split", "3600"}, os.Environ())
		case syscall.SIGUSR2:
			_, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
			println("wait:", err == syscall.ECHILD)
		default:
			println("signal")
		}
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	go report(signals)
	if len(os.Args) > 3 {
		for count, _ := strconv.Atoi(os.Args[3]); count > 0; count-- {
			go func() {
				runtime.LockOSThread()
				idle()
			}()
		}
	}
	println("ready")
	done := make(chan bool)
	for worker := 0; worker < 2; worker++ {
		go func() {
			for cpuTime() < int64(seconds*1e9) {
				modes[os.Args[1]]()
			}
			done <- true
		}()
	}
	<-done
	<-done
	os.Stdout.WriteString(strconv.FormatInt(cpuTime(), 10) + "\n")
}
