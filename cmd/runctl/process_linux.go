package main

import "syscall"

// killWithParent keeps a command from going on with nobody to refresh its lease.
func killWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
