package bridge

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"

	"github.com/stubcheck/stubcheck/stub"
)

// Serve is the program that `stubcheck sweep --generator` runs: it answers each line of standard input with a stub, or declines it.
func Serve(generate func(*stub.BridgeData) (*stub.Stub, error)) error {
	from, errFrom := stub.LoadConvention(os.Getenv("STUBCHECK_FROM"))
	to, errTo := stub.LoadConvention(os.Getenv("STUBCHECK_TO"))
	if err := errors.Join(errFrom, errTo); err != nil {
		return err
	}
	in, out := bufio.NewScanner(os.Stdin), bufio.NewWriter(os.Stdout)
	for in.Scan() {
		b, err := stub.NewBridge(from, to, in.Text())
		if err != nil {
			return err
		}
		s, err := generate(b)
		if errors.Is(err, errors.ErrUnsupported) {
			err = json.NewEncoder(out).Encode(map[string]string{"skip": err.Error()})
		} else if err == nil {
			err = stub.Write(out, s)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(in.Err(), out.Flush())
}
