// A program with known answers: split MODE CPU_SECONDS [IDLE_THREADS]
//
// It works on two goroutines until it has used that much CPU time, then prints the nanoseconds. SIGTERM ends it with
// status 42, and SIGHUP replaces it with $NEXT. With $CONTROL, the path of the sidecar's control file, it works only in
// CPU windows and stays when it is done. It imports little, so that each build mode compiles quickly.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	sink    uint64
	control = os.Getenv("CONTROL")
	budget  int64 // nanoseconds of CPU time
	modes   = map[string]func(){
		"split": split, "runtime": inRuntime, "signals": signalsThenClock, "bursts": bursts, "idle": idle, "exec": workOrExec,
	}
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

const piece = 8000000 // about 10 ms

// Whether less than this share of the CPU time has been used.
func before(percent int64) bool {
	awaitWindow()
	return 100*cpuTime() < percent*budget
}

//go:noinline
func sixty() {
	for before(60) {
		sink += spin(piece)
	}
}

//go:noinline
func thirty() {
	for before(90) {
		sink += inlined(piece) // the calling line
	}
}

//go:noinline
func ten() {
	for before(100) {
		sink += spin(piece)
	}
}

// Each share is one stretch, so chance decides only the few samples at its ends.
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
func traceBack() {
	var callers [8]uintptr
	for i := 0; i < 50000; i++ {
		runtime.Callers(0, callers[:])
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
	switch {
	case before(15):
		allocate()
	case before(40):
		traceBack()
	case before(65):
		readClock()
	default:
		growStacks()
	}
}

// Spends long enough in the runtime's signal handler for samples to fall there.
func signalsThenClock() {
	runtime.LockOSThread()
	process, thread := syscall.Getpid(), syscall.Gettid()
	for before(80) {
		for i := 0; i < 1000; i++ {
			syscall.Tgkill(process, thread, syscall.SIGURG)
		}
	}
	readClock()
}

//go:noinline
func brief() { sink += spin(piece / 8) }

//go:noinline
func steady() { sink += spin(5 * piece) }

// The same work twice: in one go, and in pieces much shorter than the sampling period.
func bursts() {
	steady()
	for i := 0; i < 40; i++ {
		brief()
		time.Sleep(time.Millisecond)
	}
}

func idle() { time.Sleep(time.Hour) }

func replaceSelf() { syscall.Exec(os.Getenv("NEXT"), []string{"next", "split", "3600"}, os.Environ()) }

var hangups = make(chan bool)

// Here the exec comes from a busy thread, which the launcher is about to stop.
func workOrExec() {
	select {
	case <-hangups:
		replaceSelf()
	default:
		brief()
	}
}

func init() {
	if os.Args[1] == "exec" {
		runtime.LockOSThread() // keeps the work off the first thread, which an exec does not wait for
	}
}

func windowIsOpen() bool {
	const openKinds, cpu = 12, 1 // in struct control
	bytes, _ := os.ReadFile(control)
	return len(bytes) > openKinds && bytes[openKinds]&cpu != 0
}

var (
	gate           sync.Mutex
	betweenWindows atomic.Int64 // CPU time, which does not count
)

func awaitWindow() {
	if control == "" {
		return
	}
	gate.Lock()
	defer gate.Unlock()
	for start := cpuTime(); !windowIsOpen(); {
		time.Sleep(50 * time.Millisecond)
		betweenWindows.Add(cpuTime() - start)
	}
}

func cpuTime() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano() - betweenWindows.Load()
}

func report(signals chan os.Signal) {
	for received := range signals {
		switch received {
		case syscall.SIGTERM:
			os.Exit(42)
		case syscall.SIGHUP:
			if os.Args[1] != "exec" {
				replaceSelf()
			}
			hangups <- true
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
	budget = int64(seconds * 1e9)
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	go report(signals)
	if len(os.Args) > 3 {
		for count, _ := strconv.Atoi(os.Args[3]); count > 0; count-- {
			started := make(chan bool, 1)
			go func() {
				runtime.LockOSThread()
				started <- true
				idle()
			}()
			<-started
		}
	}
	println("ready")
	done := make(chan bool)
	for worker := 0; worker < 2; worker++ {
		go func() {
			for cpuTime() < budget {
				modes[os.Args[1]]()
			}
			done <- true
		}()
	}
	<-done
	<-done
	os.Stdout.WriteString(strconv.FormatInt(cpuTime(), 10) + "\n")
	if control != "" {
		idle()
	}
}
