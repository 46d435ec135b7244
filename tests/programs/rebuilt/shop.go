// The second build also has the lines that start with "//+".
package main

import "sync"

var sink int

type Basket[T any] struct{ item T }
type Stock struct{}
type item struct {
	price int
	//+ weight int
}

//go:noinline
func spin() {
	for i := 0; i < 30000000; i++ {
		sink = sink*31 + i
	}
}

//go:noinline
func (Basket[T]) total() { spin() }

//go:noinline
func (*Stock) total() { spin() }

//go:noinline
func call(work func()) { work() }

//go:noinline
func each(yield func(int) bool) { yield(1) }

//go:noinline
func serve(done *sync.WaitGroup) {
	defer done.Done()
	//+ call(func() { sink++ })
	for round := 0; round < 3; round++ {
		call(func() { call(func() { spin() }) })
		Basket[item]{}.total()
		new(Stock).total()
	}
}

//+ func init() { sink++ }

func init() {
	for round := 0; round < 3; round++ {
		spin()
	}
}

func main() {
	var done sync.WaitGroup
	done.Add(1)
	//+ go call(func() {})
	go serve(&done)
	done.Wait()
}
