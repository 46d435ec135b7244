// An HTTP server that answers with an order, as a page. It does not import runtime/pprof, so Go's heap
// sampler is off unless podprof switches it on. With OWN_PROFILER it becomes that program, a build that does.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"syscall"
)

type line struct {
	Sku   string
	Price float64
}

func page(out http.ResponseWriter, request *http.Request) {
	lines := make([]line, 20)
	for i := range lines {
		lines[i] = line{fmt.Sprintf("sku-%s-%d", request.URL.Path, i), float64(i) * 1.5}
	}
	text, _ := json.Marshal(lines)
	fmt.Fprintf(out, "<html>%s</html>", text)
}

func main() {
	if other := os.Getenv("OWN_PROFILER"); other != "" {
		os.Unsetenv("OWN_PROFILER")
		log.Fatal(syscall.Exec(other, os.Args, os.Environ()))
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(page)))
}
