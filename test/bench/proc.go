package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// procField returns what follows a key in one of Linux's "key: value" files.
func procField(path, key string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(data)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, key)
}

// peakMemory is the highest resident size that a process has had since it started.
func peakMemory(pid int) (string, error) {
	value, err := procField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")
	if err != nil {
		return "", err
	}
	var kib float64
	_, err = fmt.Sscanf(value, "%f kB", &kib)
	return fmt.Sprintf("%.1f MiB", kib/1024), err
}

// cpuTime is the user and system time that a process has used.
func cpuTime(pid int) (time.Duration, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// The times are fields 14 and 15, in hundredths of a second. Field 2 is a name in brackets.
	stat := string(data)
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	var user, system time.Duration
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	return (user + system) * 10 * time.Millisecond, err
}

func cpuModel() string {
	model, err := procField("/proc/cpuinfo", "model name")
	if err != nil {
		return "model unknown"
	}
	return model
}

func loadAverage() string {
	data, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return "unknown"
	}
	load, _, _ := strings.Cut(string(data), " ")
	return load
}
