package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/steledb/stele/internal/auth"
)

// No flag takes a password, since the list of processes and the shell's history would show it.
const (
	passwordVariable    = "STELE_PASSWORD"
	newPasswordVariable = "STELE_NEW_PASSWORD"
)

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func prompt(question string) (string, error) {
	fmt.Fprint(os.Stderr, question)
	defer fmt.Fprintln(os.Stderr)
	answer, err := term.ReadPassword(int(os.Stdin.Fd()))
	return string(answer), err
}

// loginPassword does not read a standard input that is no terminal, since that may be the command's data.
func loginPassword(user string) (string, error) {
	if password := os.Getenv(passwordVariable); password != "" {
		return password, nil
	} else if !isTerminal(os.Stdin) {
		return "", fmt.Errorf("--user needs a password: set %s, or run this on a terminal", passwordVariable)
	}
	return prompt("Password for " + user + ": ")
}

// newPassword takes the environment's, or asks twice on a terminal, or reads a line of input.
func newPassword(in io.Reader, user string) (string, error) {
	if password := os.Getenv(newPasswordVariable); password != "" {
		return password, nil
	}
	if !isTerminal(in) {
		line, err := bufio.NewReader(io.LimitReader(in, 2*auth.MaxPasswordBytes)).ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		} else if line = strings.TrimRight(line, "\r\n"); line == "" {
			return "", fmt.Errorf("no password was given: put it on standard input or in %s, or run this on a terminal", newPasswordVariable)
		}
		return line, nil
	}
	password, err := prompt("New password for " + user + ": ")
	if err != nil {
		return "", err
	}
	again, err := prompt("The same again: ")
	if err == nil && again != password {
		err = errors.New("the two passwords differ")
	}
	return password, err
}
