package stub

import "fmt"

// JNIVersion is the version of JNIData that this build reads and writes.
const JNIVersion = 1

// JNIData is what a JNI wrapper needs of its JVM to run without it.
type JNIData struct {
	Version int `json:"version"`
	// Synchronized repeats the signature's modifier, which a descriptor cannot hold.
	Synchronized bool `json:"synchronized"`
}

// Validate reports what makes j bad input.
func (j *JNIData) Validate() error {
	if j.Version != JNIVersion {
		return fmt.Errorf("version %d is unknown; this build reads version %d", j.Version, JNIVersion)
	}
	return nil
}

func (s *Stub) validateJNI() error {
	switch {
	case s.Kind != JNI && s.JNI != nil:
		return fmt.Errorf(`kind %s takes no "jni" object`, s.Kind)
	case s.Kind != JNI:
		return nil
	case s.JNI == nil:
		return fmt.Errorf(`kind %s needs the "jni" object that "stubcheck jvm --save" writes`, JNI)
	}
	if err := s.JNI.Validate(); err != nil {
		return fmt.Errorf("jni: %w", err)
	}
	return nil
}
