// Times runtime.GoroutineProfile over 100,000 parked goroutines of 22 frames.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

const count = 100000

//go:noinline
func descend(frames int, parked *sync.WaitGroup, never chan struct{}) {
	if frames > 1 {
		descend(frames-1, parked, never)
		return
	}
	parked.Done()
	<-never
}

func main() {
	var parked sync.WaitGroup
	never := make(chan struct{})
	parked.Add(count)
	// The runtime adds four frames of its own.
	for i := 0; i < count; i++ {
		go descend(18, &parked, never)
	}
	parked.Wait()
	records := make([]runtime.StackRecord, count+100)
	for i := range records {
		records[i].Stack0[0] = 1
	}
	runtime.GC()
	start := time.Now()
	runtime.GoroutineProfile(records)
	fmt.Println("walk_ms", time.Since(start).Seconds()*1000)
	fmt.Println("frames", len(records[count/2].Stack()))
}
