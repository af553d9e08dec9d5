package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// stamp is set by release builds, with -ldflags "-X main.stamp=…".
var stamp string

func version() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Printf("runctl-server %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
