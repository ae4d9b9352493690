package jsonl

import (
	"io/fs"
	"syscall"
)

func readBootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
}

func changeTimeAndInode(info fs.FileInfo) (int64, uint64) {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat.Ctimespec.Nano(), stat.Ino
}
