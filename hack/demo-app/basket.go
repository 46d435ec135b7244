// The demo's Go service. It imports no profiler and opens no port. Release 1.1.0 never forgets a session.
package main

import "time"

const sessionBytes, mostSessions = 64 << 10, 2000

var (
	release  string // set by the linker
	sessions [][]byte
	page     []byte
)

//go:noinline
func rememberSession() {
	sessions = append(sessions, make([]byte, sessionBytes))
}

//go:noinline
func renderBasket() {
	page = make([]byte, 4*sessionBytes)
}

func main() {
	for range time.Tick(20 * time.Millisecond) {
		rememberSession()
		renderBasket()
		if release == "1.0.0" || len(sessions) == mostSessions {
			sessions = nil
		}
	}
}
