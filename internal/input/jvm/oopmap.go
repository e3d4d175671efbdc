package jvm

import (
	"slices"

	"github.com/stubcheck/stubcheck/stub"
)

// oopMaps reads the maps of a code blob.
func (vm *hotSpot) oopMaps(blob uint64) []stub.JNIOopMap {
	maps := []stub.JNIOopMap{}
	set := vm.word(blob + vm.field("CodeBlob::_oop_maps"))
	switch {
	case set == 0:
	case vm.hasField("ImmutableOopMapSet::_count"):
		count := min(vm.int32(set+vm.field("ImmutableOopMapSet::_count")), stub.MaxOopMaps+1)
		pairs, pairSize := set+uint64(vm.size("ImmutableOopMapSet")), uint64(vm.size("ImmutableOopMapPair"))
		for i := range count {
			pair := pairs + uint64(i)*pairSize
			m := pairs + uint64(count)*pairSize + uint64(vm.int32(pair+vm.field("ImmutableOopMapPair::_oopmap_offset")))
			slots := vm.oopSlots(m+uint64(vm.size("ImmutableOopMap")), vm.int32(m+vm.field("ImmutableOopMap::_count")))
			maps = append(maps, stub.JNIOopMap{PC: vm.int32(pair + vm.field("ImmutableOopMapPair::_pc_offset")), Slots: slots})
		}
	default:
		for i := range min(vm.int32(set+vm.field("OopMapSet::_om_count")), stub.MaxOopMaps+1) {
			m := vm.word(vm.word(set+vm.field("OopMapSet::_om_data")) + uint64(i*vm.wordSize()))
			slots := vm.oopSlots(vm.word(m+vm.field("OopMap::_omv_data")), vm.int32(m+vm.field("OopMap::_omv_count")))
			maps = append(maps, stub.JNIOopMap{PC: vm.int32(m + vm.field("OopMap::_pc_offset")), Slots: slots})
		}
	}
	return maps
}

// oopSlots decodes a map's values, and returns their offsets from SP in order.
func (vm *hotSpot) oopSlots(stream uint64, count int) []int {
	const slotSize = 4
	typeMask, oop := vm.constant("OopMapValue::type_mask_in_place"), vm.constant("OopMapValue::oop_value")
	shift, firstSlot := vm.constant("OopMapValue::register_shift"), vm.int32(vm.field("VMRegImpl::stack0"))
	slotMask := vm.constant("OopMapValue::register_mask_in_place") // a value is a short, which JDK 8 writes with its sign
	slots := []int{}
	for range min(count, maxEntries) {
		value := vm.unsigned5(&stream)
		slot := int(value&slotMask>>shift) - firstSlot
		if value&typeMask != oop || slot < 0 {
			vm.failf("a wrapper's oop map has the value %#x, which is not a plain object on the stack", value)
			break
		}
		slots = append(slots, slot*slotSize)
	}
	slices.Sort(slots)
	return slots
}

// unsigned5 reads a number in the coding of Pack200, in which HotSpot has avoided the byte 0 since JDK 20.
func (vm *hotSpot) unsigned5(stream *uint64) (value uint64) {
	const mostBytes, firstHighByte, bitsPerByte = 5, 192, 6
	var excluded uint64
	if vm.release >= 20 {
		excluded = 1
	}
	for i := range mostBytes {
		b := vm.unsigned(*stream, 1)
		*stream++
		if value += (b - excluded) << (bitsPerByte * i); b < firstHighByte {
			break
		}
	}
	return value
}
