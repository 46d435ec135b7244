// catalog is a small web service that calls itself and leaks in rememberSession. Go's runtime profiles it.
//
//	catalog FOLDER cpu|heap|serve COUNT
//
// It writes FOLDER/N.pb.gz for each N below COUNT. With "serve" it writes nothing, and runs for ever.
package main

import (
	"compress/gzip"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"go/format"
	"html/template"
	"io"
	"log"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"
)

type product struct {
	Name  string
	Price float64
	Parts []product
}

var sessions [][]byte

//go:noinline
func rememberSession() { sessions = append(sessions, make([]byte, 64<<10)) }

func invent(depth int) product {
	made := product{Name: fmt.Sprint("item-", rand.Intn(1e6)), Price: rand.Float64()}
	for range depth {
		made.Parts = append(made.Parts, invent(rand.Intn(depth)))
	}
	return made
}

func serve(out http.ResponseWriter, _ *http.Request) {
	item := invent(6)
	zipped := gzip.NewWriter(out)
	defer zipped.Close()
	page := `{{define "p"}}<a href="/{{.Name}}">{{.Price}}{{range .Parts}}{{template "p" .}}{{end}}</a>{{end}}`
	check(template.Must(template.New("").Parse(page)).ExecuteTemplate(zipped, "p", item))
	check(xml.NewEncoder(zipped).Encode(item))
	text, err := json.Marshal(item)
	check(err)
	check(json.Unmarshal(text, &item))
	regexp.MustCompile(`item-(\d+|[a-f]{2,8})`).FindAll(text, -1)
	_, err = format.Source(fmt.Appendf(nil, "var x = %#v", item))
	check(err)
}

func call(url string) {
	reply, err := http.Get(url)
	check(err)
	defer reply.Body.Close()
	_, err = io.Copy(io.Discard, reply.Body)
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	runtime.MemProfileRate = 16 << 10
	server := httptest.NewServer(http.HandlerFunc(serve))
	for os.Args[2] == "serve" {
		call(server.URL)
	}
	count, err := strconv.Atoi(os.Args[3])
	check(err)
	for index := range count {
		file, err := os.Create(fmt.Sprintf("%s/%d.pb.gz", os.Args[1], index))
		check(err)
		if os.Args[2] == "cpu" {
			check(pprof.StartCPUProfile(file))
			// By CPU time, so that a busy machine and a fast one give as many samples.
			for end := cpuTime() + 500*time.Millisecond; cpuTime() < end; {
				call(server.URL)
			}
			pprof.StopCPUProfile()
		} else {
			rememberSession()
			call(server.URL)
			time.Sleep(5 * time.Millisecond)
			runtime.GC()
			runtime.GC() // the second empties the pools
			check(pprof.WriteHeapProfile(file))
		}
		check(file.Close())
	}
}
