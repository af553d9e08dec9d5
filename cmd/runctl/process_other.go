//go:build !linux

package main

import "syscall"

// killWithParent does nothing, since only Linux offers it.
func killWithParent(*syscall.SysProcAttr) {}
