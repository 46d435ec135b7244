// Programs with known answers, and no way to read their own profiles: answers SCENE [AMOUNT]
//
// A scene prints the true figures as JSON.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const kib, mib = 1 << 10, 1 << 20

var (
	scenes  = map[string]func(amount int){}
	kept    [][]byte
	garbage []byte
	sink    uint64
	never   = make(chan int)
)

// Long enough for the launcher to have switched the sampler on, or to have read the last of it.
func settle() { time.Sleep(time.Second) }

// ---- Memory ----

func inlinedMake(size int) []byte {
	return make([]byte, size) // the inlined allocation
}

//go:noinline
func leak(mebibytes int) {
	for i := 0; i < mebibytes*16; i++ {
		kept = append(kept, inlinedMake(64*kib))
	}
}

//go:noinline
func churnSmall(mebibytes int) {
	for i := 0; i < mebibytes*kib; i++ {
		garbage = make([]byte, kib)
	}
}

//go:noinline
func churnLarge(mebibytes int) {
	for i := 0; i < mebibytes; i++ {
		garbage = make([]byte, mib)
	}
}

func memory(int) {
	settle()
	leak(800)
	churnSmall(1500)
	churnLarge(500)
	runtime.GC()
	settle()
	fmt.Printf(`{"leak": %d, "churnSmall": %d, "churnLarge": %d}`+"\n", 800*mib, 1500*mib, 500*mib)
}

// Keeps that many MiB at each SIGUSR1.
func leakOnSignal(mebibytes int) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	settle()
	fmt.Fprintln(os.Stderr, "ready")
	for range signals {
		leak(mebibytes)
		runtime.GC()
		fmt.Fprintln(os.Stderr, runtime.MemProfileRate)
	}
}

func outgrowLimit(int) {
	for range time.Tick(40 * time.Millisecond) {
		leak(1)
		for _, block := range kept[len(kept)-16:] {
			for i := range block {
				block[i] = 1
			}
		}
	}
}

// ---- Goroutines ----

//go:noinline
func receive() { <-never }

//go:noinline
func sleep() { time.Sleep(time.Hour) }

//go:noinline
func readPipe() {
	var ends [2]int
	syscall.Pipe(ends[:])
	syscall.Read(ends[0], make([]byte, 1))
}

//go:noinline
func work(duration time.Duration) {
	for began := time.Now(); time.Since(began) < duration; {
		for i := uint64(0); i < 100000; i++ {
			sink = sink*3 + i
		}
	}
}

// They start by turns, as a server's readers and writers do.
func parked(count int) {
	for i := 0; i < count/4; i++ {
		go receive()
		go receive()
		go receive()
		go sleep()
	}
	go readPipe()
	fmt.Fprintln(os.Stderr, "ready")
}

func afterPeak(count int) {
	var ended sync.WaitGroup
	release := make(chan int)
	for i := 0; i < count; i++ {
		ended.Add(1)
		go func() { <-release; ended.Done() }()
	}
	close(release)
	ended.Wait()
	parked(8)
}

var inCompute, inNap, inLock, inReadLock atomic.Int64

func timed(total *atomic.Int64, call func()) {
	began := time.Now()
	call()
	total.Add(int64(time.Since(began)))
}

//go:noinline
func compute() { work(7 * time.Millisecond) }

//go:noinline
func nap() { time.Sleep(11 * time.Millisecond) }

var (
	mutex   sync.Mutex
	rwMutex sync.RWMutex
)

//go:noinline
func lock() { mutex.Lock() }

//go:noinline
func readLock() { rwMutex.RLock() }

func repeat(count int, step func()) {
	for i := 0; i < count; i++ {
		go func() {
			for {
				step()
			}
		}()
	}
}

func waits(seconds int) {
	repeat(4, func() { timed(&inCompute, compute); timed(&inNap, nap); time.Sleep(3 * time.Millisecond) })
	repeat(3, func() { timed(&inLock, lock); time.Sleep(30 * time.Millisecond); mutex.Unlock() })
	repeat(1, func() {
		rwMutex.Lock()
		time.Sleep(40 * time.Millisecond)
		rwMutex.Unlock()
		time.Sleep(5 * time.Millisecond)
	})
	repeat(2, func() { timed(&inReadLock, readLock); rwMutex.RUnlock(); time.Sleep(5 * time.Millisecond) })
	time.Sleep(time.Duration(seconds) * time.Second)
	fmt.Printf(`{"compute": %d, "nap": %d, "lock": %d, "readLock": %d}`+"\n",
		inCompute.Load(), inNap.Load(), inLock.Load(), inReadLock.Load())
}

//go:noinline
func descend(depth int, leaf func()) {
	var ballast [200]byte
	if depth > 0 {
		descend(depth-1, leaf)
	} else {
		leaf()
	}
	sink += uint64(ballast[depth%200])
}

//go:noinline
func shallowLeaf() { runtime.Gosched() }

//go:noinline
func deepLeaf() { time.Sleep(time.Microsecond) }

//go:noinline
func shallow() { descend(3, shallowLeaf) }

//go:noinline
func deep() { descend(100, deepLeaf) }

// Stacks grow, move, shrink and are used again all the time.
func restless(seconds int) {
	repeat(20, func() {
		done := make(chan int)
		go func() { shallow(); deep(); shallow(); done <- 1 }()
		<-done
	})
	repeat(1, runtime.GC)
	time.Sleep(time.Duration(seconds) * time.Second)
}

func main() {
	scenes["memory"], scenes["leak"], scenes["waits"], scenes["restless"] = memory, leakOnSignal, waits, restless
	scenes["outgrow"] = outgrowLimit
	scenes["parked"] = func(count int) { parked(count); work(2 * time.Second) }
	scenes["crowd"] = func(count int) { parked(count); sleep() }
	scenes["peak"] = func(count int) { afterPeak(count); sleep() }
	amount, _ := strconv.Atoi(os.Args[len(os.Args)-1])
	scenes[os.Args[1]](amount)
}
