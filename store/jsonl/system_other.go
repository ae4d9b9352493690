//go:build !linux && !darwin

package jsonl

import "io/fs"

// readBootID returns what tells this run of the machine from others, if it can.
func readBootID() string { return "" }

// changeTimeAndInode returns when a file last changed, by a time that copying does
// not preserve if there is one, and the file's number if it has one.
func changeTimeAndInode(info fs.FileInfo) (int64, uint64) { return info.ModTime().UnixNano(), 0 }
