//go:build !linux

package testdb

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil } // only Linux can
