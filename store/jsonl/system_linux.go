package jsonl

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
)

func readBootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

func changeTimeAndInode(info fs.FileInfo) (int64, uint64) {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat.Ctim.Nano(), stat.Ino
}
