package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"
)

// profileIfAsked writes the CPU profile of most of the measured time to the folder that BENCH_PROFILE names.
func profileIfAsked() {
	folder := os.Getenv("BENCH_PROFILE")
	if folder == "" {
		return
	}
	time.Sleep(time.Duration(*warm+1) * time.Second)
	file, err := os.Create(filepath.Join(folder, fmt.Sprintf("%s%s-%d.pprof", *job, *grouping, os.Getpid())))
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	time.Sleep(time.Duration(*measure-2) * time.Second)
	pprof.StopCPUProfile()
}
