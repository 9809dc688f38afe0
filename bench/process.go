package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ"
)

// agentsVariable holds an assignment, and makes this program a process of agents.
// That writes an empty tally once it has warmed up, starts on a byte from its
// input, stops early if the input ends, and writes its tally.
const agentsVariable = "OCC_BENCH_AGENTS"

type assignment struct {
	job
	URL string
	// FirstRow is the first of the rows, one for each agent, on which they warm up.
	FirstRow int64
}

// runProcesses starts the jobs at the same moment, each in a process of its own.
// It returns their tallies, and the time until the last was done.
func runProcesses(ctx context.Context, db *database, jobs []job) (tallies []tally, seconds float64, err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, 0, err
	}
	ctx, kill := context.WithCancel(ctx)
	var started []*exec.Cmd
	defer func() {
		if err != nil {
			kill()
		}
		for _, cmd := range started {
			err = errors.Join(err, cmd.Wait())
		}
		kill()
	}()

	inputs, outputs := make([]io.WriteCloser, len(jobs)), make([]*json.Decoder, len(jobs))
	row := int64(contendedRow + 1)
	for i, j := range jobs {
		encoded, encodeErr := json.Marshal(assignment{j, db.url, row})
		row += int64(j.Agents)
		cmd := exec.CommandContext(ctx, program) //nolint:gosec // this very program
		cmd.Env, cmd.Stderr = append(os.Environ(), agentsVariable+"="+string(encoded)), os.Stderr
		input, inputErr := cmd.StdinPipe()
		output, outputErr := cmd.StdoutPipe()
		if err := errors.Join(encodeErr, inputErr, outputErr); err != nil {
			return nil, 0, err
		}
		if err := cmd.Start(); err != nil {
			return nil, 0, err
		}
		started = append(started, cmd)
		inputs[i], outputs[i] = input, json.NewDecoder(output)
	}
	for i, j := range jobs {
		if err := outputs[i].Decode(new(tally)); err != nil {
			return nil, 0, fmt.Errorf("a process of agents did not get ready: %w", err)
		}
		db.book(j.Agents, withAudit)
	}

	start := time.Now()
	for _, input := range inputs {
		if _, err := input.Write([]byte{0}); err != nil {
			return nil, 0, err
		}
	}
	tallies = make([]tally, len(jobs))
	for i, j := range jobs {
		if j.Updates == untilStopped {
			_ = inputs[i].Close()
		}
		if err := outputs[i].Decode(&tallies[i]); err != nil {
			return nil, 0, fmt.Errorf("a process of agents did not finish: %w", err)
		}
		db.book(tallies[i].Commits, withAudit)
	}
	return tallies, time.Since(start).Seconds(), nil
}

func serveAgents(ctx context.Context, encoded string, in io.Reader, out io.Writer) (err error) {
	var a assignment
	if err := json.Unmarshal([]byte(encoded), &a); err != nil {
		return err
	}
	c, err := connect(ctx, a.URL, link{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	accounts, err := c.guard(ctx, withAudit)
	if err != nil {
		return err
	}
	err = together(a.Agents, func(i int) error { return accounts.deposit(ctx, a.FirstRow+int64(i), nil, occ.As(actor)) })
	if err != nil {
		return err
	}
	if err := json.NewEncoder(out).Encode(tally{}); err != nil {
		return err
	}

	if _, err := io.ReadFull(in, make([]byte, 1)); err != nil {
		return err
	}
	var stopped atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, in)
		stopped.Store(true)
	}()
	sum, err := a.run(ctx, accounts, &stopped)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(sum)
}
