// Does known work on marked lines, and serves net/http/pprof at the address that it is given.
// Arguments: seconds of work, and the address.
package main

import (
	"fmt"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

var kept [][]byte

//go:noinline
func spin(x int) int {
	for i := 0; i < 2000000; i++ {
		x = (x*1103515245 + i) % 1000003 // HOT
	}
	return x
}

//go:noinline
func allocate() {
	kept = append(kept, make([]byte, 1<<20)) // ALLOCATES
	if len(kept) > 8 {
		kept[0], kept = nil, kept[1:]
	}
}

func contend() {
	var lock sync.Mutex
	lock.Lock()
	go func() {
		time.Sleep(10 * time.Millisecond)
		lock.Unlock() // RELEASES
	}()
	lock.Lock() // WAITS
}

func main() {
	runtime.MemProfileRate = 4096
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	listener, err := net.Listen("tcp", os.Args[2])
	if err != nil {
		panic(err)
	}
	// What is allocated during a collection counts as alive, so nothing is while one is asked for.
	var collecting int32
	go http.Serve(listener, http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if request.URL.Query().Get("gc") != "" {
			atomic.AddInt32(&collecting, 1)
			defer atomic.AddInt32(&collecting, -1)
		}
		http.DefaultServeMux.ServeHTTP(reply, request)
	}))
	fmt.Println("ready", listener.Addr())
	for start, x := time.Now(), 1; time.Since(start).Seconds() < seconds; {
		if atomic.LoadInt32(&collecting) == 0 {
			allocate()
		}
		contend()
		x = spin(x)
	}
}
