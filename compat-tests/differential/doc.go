// Package differential sends the same generated requests to two brokers and compares their answers.
//
// A sequence is a few dozen requests on names of its own, so several run at once. Requests and
// answers are held in a canonical form: a fresh name starts with a mark, and an id that a broker
// chose is replaced by one that tells in which step it first appeared. Each side translates to and
// from its broker's own, so a sequence can be played again with steps left out.
//
// Every field of every answer is compared, apart from what normalize.go levels (clocks, free
// text, unspecified order) and the differences that deliberate.go and choices.go list.
package differential
