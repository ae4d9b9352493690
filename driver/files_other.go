//go:build !unix

package driver

func fileLimit() int { return maxFiles }
