package main

import (
	"log"
	"os"

	"github.com/stubcheck/stubcheck/examples/bridge"
	"github.com/stubcheck/stubcheck/internal/input/generator/generatortest"
	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/stub"
)

// makeBridges is the scripts' `make-bridges WAY`: the example's generator, sound or not.
func makeBridges() {
	generate := map[string]func(*stub.BridgeData) (*stub.Stub, error){
		"sound":        bridge.Generate,
		"no-extension": generatortest.Misreading(generatortest.NoExtension),
		"one-short":    generatortest.Misreading(generatortest.OneRegisterShort),
		"crash": func(b *stub.BridgeData) (*stub.Stub, error) {
			if params := b.Prototype.Params; len(params) == 1 && params[0].Type.Kind == machtype.Union {
				log.Fatal("what is a union?")
			}
			return bridge.Generate(b)
		},
	}[os.Args[1]]
	if err := bridge.Serve(generate); err != nil {
		log.Fatal(err)
	}
}
