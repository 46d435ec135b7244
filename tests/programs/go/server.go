// Serves net/http/pprof, and has one fault for each profile type: server PORT [once]
//
// It runs for ever with mutex profiling off; or, with "once", profiles mutexes too and ends when every fault has been read.
package main

import (
	"net/http"
	_ "net/http/pprof"
	"os"
	"path"
	"runtime"
	"sync"
	"sync/atomic"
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

func work() {
	go leakedGoroutine()
	if len(cache) < 64 {
		growCache()
	}
	makeGarbage()
	burn()
	runtime.GC()
	time.Sleep(50 * time.Millisecond)
}

var requests = map[string]*atomic.Int32{"profile": {}, "heap": {}, "mutex": {}, "goroutine": {}}

func serve(reply http.ResponseWriter, request *http.Request) {
	if count := requests[path.Base(request.URL.Path)]; count != nil {
		count.Add(1)
	}
	http.DefaultServeMux.ServeHTTP(reply, request)
}

// A reader that asks again has had its answer. The heap page has two readers.
func workUntilRead() {
	for _, count := range requests {
		count.Store(0)
	}
	for page, count := range requests {
		for count.Load() < 2 || page == "heap" && count.Load() < 4 {
			work()
		}
	}
}

func main() {
	runtime.MemProfileRate = 16 << 10 // leaves none of the large allocations to chance
	once := len(os.Args) > 2
	if once {
		runtime.SetMutexProfileFraction(1)
	}
	allocateAtStart()
	runtime.GC() // the heap profile is as of the last collection
	runtime.GC()
	go func() { panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(serve))) }()
	for i := 0; i < 3; i++ {
		go func() {
			for {
				holdHotMutex()
			}
		}()
	}
	for !once {
		work()
	}
	workUntilRead()
	for i := 0; i < 10; i++ {
		work()
	}
	workUntilRead()
}
