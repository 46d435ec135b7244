// Goroutines that compute, allocate and sleep in a bare system call, and a child process. The output is always the same.
package main

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
)

func runErrand(number int) string {
	sum := [32]byte{byte(number)}
	for turn := 0; turn < 100000; turn++ {
		sum = sha256.Sum256(append([]byte("errand"), sum[:]...))
	}
	pause := syscall.Timespec{Nsec: 5e6}
	for syscall.Nanosleep(&pause, &pause) == syscall.EINTR { // Go signals its own threads
	}
	return fmt.Sprintf("%x", sum[:4])
}

func main() {
	results := make([]string, 40)
	var all sync.WaitGroup
	for number := range results {
		all.Add(1)
		go func(own int) {
			results[own] = runErrand(own)
			all.Done()
		}(number)
	}
	all.Wait()
	output, err := exec.Command("echo", "child").Output()
	fmt.Println(results, string(output), err)
}
