package agents

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "occ-agents-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binaries) }()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// need skips the test without the programs, but fails it in CI.
func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.CommandContext(context.Background(), "go", "-C", "../..", "build", "-o", binaries, "./examples/service").CombinedOutput()
})

// start returns the address of a service that runs until the test ends.
func start(t *testing.T, args ...string) string {
	t.Helper()
	if out, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	service := exec.CommandContext(within(t, 3*time.Minute), filepath.Join(binaries, "service"), append(args, "--addr", "127.0.0.1:0")...)
	service.Cancel = func() error { return service.Process.Signal(os.Interrupt) }
	service.Stderr, service.WaitDelay = t.Output(), 10*time.Second
	banner, err := service.StdoutPipe()
	must(t, err)
	must(t, service.Start())
	t.Cleanup(func() { _ = service.Wait() })
	line, err := bufio.NewReader(banner).ReadString('\n')
	must(t, err)
	return strings.Split(line, "/")[2]
}
