package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl/effect"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitHeld        = 3
	exitShort       = 4
	exitInterrupted = 130
	exitTerminated  = 143
)

// An exitError ends the program with a code of its own.
type exitError struct {
	code    int
	message string // empty if all has been said
}

func (e exitError) Error() string { return e.message }

func exitf(code int, format string, args ...any) error {
	return exitError{code, fmt.Sprintf(format, args...)}
}

// usagef returns the error for a command that is wrong as it was typed.
func usagef(format string, args ...any) error { return exitf(exitUsage, format, args...) }

// lineBreak leaves plain spaces alone, since they may be in a path that a hint quotes.
var lineBreak = regexp.MustCompile(`\s*[\t\n\f\r]\s*`)

// report writes a command's error as one line, and returns the exit code.
func (a *app) report(err error) int {
	if err == nil {
		return 0
	}
	if message := err.Error(); message != "" {
		a.notef("pawl: %s", lineBreak.ReplaceAllString(strings.TrimSpace(message), " "))
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	if errors.Is(err, effect.Invalid) {
		return exitUsage
	}
	return exitFailed
}

// between accepts from least to most arguments.
func between(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usagef("too few arguments; use: %s", cmd.UseLine())
		case len(args) > most:
			return usagef("too many arguments; put text in quotes, and use: %s", cmd.UseLine())
		}
		return nil
	}
}
