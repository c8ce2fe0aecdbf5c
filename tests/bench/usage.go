package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/tests/bench/load"
)

// usage is what some processes hold and have spent.
type usage struct {
	// mib is resident memory, without the program's own pages, which the processes share.
	mib float64
	cpu time.Duration
}

func usageOf(children ...*child) (sum usage, err error) {
	for _, c := range children {
		used, ok := usageOfProcess(c.cmd.Process.Pid)
		if !ok {
			return sum, fmt.Errorf("cannot measure %s: it has ended, or this is not Linux", c.name)
		}
		sum.mib, sum.cpu = sum.mib+used.mib, sum.cpu+used.cpu
	}
	return sum, nil
}

func usageOfProcess(pid int) (_ usage, ok bool) {
	const tick = 10 * time.Millisecond
	status, statusErr := os.ReadFile(fmt.Sprint("/proc/", pid, "/status"))
	stat, statErr := os.ReadFile(fmt.Sprint("/proc/", pid, "/stat"))
	_, anonymous, alive := strings.Cut(string(status), "RssAnon:")
	if statusErr != nil || statErr != nil || !alive {
		return usage{}, false
	}
	kib, _ := strconv.Atoi(strings.Fields(anonymous)[0])
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	user, _ := strconv.Atoi(fields[12])
	system, _ := strconv.Atoi(fields[13])
	return usage{float64(kib) / 1024, time.Duration(user+system) * tick}, true
}

// spending is the milliseconds of CPU that a loop took after its warm-up, or 0 where there is no /proc.
type spending struct {
	each        []float64
	all, driver float64
}

// meter must be called as a loop begins. What it gives waits for the loop's end.
func meter(loop load.Loop, children ...*child) func() spending {
	readings := make(chan []float64, 2)
	read := func() {
		own, _ := usageOfProcess(os.Getpid())
		spent := []float64{load.Milliseconds(own.cpu)}
		for _, c := range children {
			used, _ := usageOf(c)
			spent = append(spent, load.Milliseconds(used.cpu))
		}
		readings <- spent
	}
	time.AfterFunc(loop.Warmup, read)
	time.AfterFunc(loop.Warmup+loop.Duration, read)
	return func() spending {
		before, after := <-readings, <-readings
		s := spending{driver: after[0] - before[0]}
		for i := 1; i < len(after); i++ {
			s.each, s.all = append(s.each, after[i]-before[i]), s.all+after[i]-before[i]
		}
		return s
	}
}
