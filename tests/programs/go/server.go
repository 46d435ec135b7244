// Serves net/http/pprof, and has one fault for each profile type: server PORT SECONDS [MUTEX_FRACTION]
package main

import (
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

var (
	cache   [][]byte
	garbage []byte
	lock    sync.Mutex
	sink    uint64
)

//go:noinline
func leakedGoroutine() { select {} }

//go:noinline
func growCache() { cache = append(cache, make([]byte, 1<<20)) }

//go:noinline
func makeGarbage() {
	for i := 0; i < 8; i++ {
		garbage = make([]byte, 1<<20)
	}
	garbage = nil
}

//go:noinline
func allocateAtStart() {
	for i := 0; i < 64; i++ {
		garbage = make([]byte, 1<<20)
	}
}

//go:noinline
func holdHotMutex() {
	lock.Lock()
	time.Sleep(5 * time.Millisecond)
	lock.Unlock()
}

//go:noinline
func burn() {
	for i := uint64(0); i < 20000000; i++ {
		sink = sink*3 + i
	}
}

func main() {
	seconds, _ := strconv.Atoi(os.Args[2])
	if len(os.Args) > 3 {
		fraction, _ := strconv.Atoi(os.Args[3])
		runtime.SetMutexProfileFraction(fraction)
	}
	allocateAtStart()
	runtime.GC() // the heap profile is as of the last collection
	runtime.GC()
	go func() { panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil)) }()
	for i := 0; i < 3; i++ {
		go func() {
			for {
				holdHotMutex()
			}
		}()
	}
	for end := time.Now().Add(time.Duration(seconds) * time.Second); time.Now().Before(end); {
		go leakedGoroutine()
		if len(cache) < 64 {
			growCache()
		}
		makeGarbage()
		burn()
		runtime.GC()
		time.Sleep(50 * time.Millisecond)
	}
}
