// An HTTP server that answers with an order, as a page. With OWN_PROFILER it runs Go's CPU profiler too.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"runtime/pprof"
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
	if os.Getenv("OWN_PROFILER") != "" {
		if err := pprof.StartCPUProfile(io.Discard); err != nil {
			log.Fatal(err)
		}
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(page)))
}
