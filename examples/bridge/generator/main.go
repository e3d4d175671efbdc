// Generator is the example's generator as a program:
//
//	go build -o generator ./examples/bridge/generator
//	stubcheck sweep --from sysv --to win64 --generator ./generator
package main

import (
	"log"

	"github.com/stubcheck/stubcheck/examples/bridge"
)

func main() {
	if err := bridge.Serve(bridge.Generate); err != nil {
		log.Fatal(err)
	}
}
