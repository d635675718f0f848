// Spends three quarters of its time in heavy and a quarter in light, on a goroutine.
package main

var sink uint64

func spin(rounds uint64) uint64 {
	x := uint64(1)
	for i := uint64(0); i < rounds; i++ {
		x = x*x + i
	}
	return x
}

//go:noinline
func heavy(unit uint64) uint64 { return spin(3 * unit) }

//go:noinline
func light(unit uint64) uint64 { return spin(unit) }

func work(done chan bool) {
	for round := uint64(0); round < 1200; round++ {
		unit := 50000 + round*7919%100000
		sink ^= heavy(unit) ^ light(unit)
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go work(done)
	<-done
}
