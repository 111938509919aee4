// Bare does the least that any broker must, for the benchmark: bare PORT FOLDER.
//
// A request is a letter and two 32-bit numbers, and each is answered with at least four bytes:
//
//	'A' size 0, bytes   checksum the bytes and append them to a file
//	'S' size offset     send that range of the file, by sendfile
//	'P' size 0, bytes   nothing
package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	if err = errors.Join(err, os.MkdirAll(os.Args[2], 0o750)); err != nil {
		log.Fatal(err)
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			if err := serve(conn, filepath.Join(os.Args[2], "log")); !errors.Is(err, io.EOF) {
				log.Print(err)
			}
		}()
	}
}

func serve(conn net.Conn, path string) error {
	defer conn.Close()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	in, table := bufio.NewReader(conn), crc32.MakeTable(crc32.Castagnoli)
	var header [9]byte
	var body []byte
	for err == nil {
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return err
		}
		size, offset := int(binary.BigEndian.Uint32(header[1:])), int64(binary.BigEndian.Uint32(header[5:]))
		if header[0] == 'S' {
			if _, err = file.Seek(offset, io.SeekStart); err == nil {
				_, err = io.CopyN(conn, file, int64(size))
			}
			continue
		}
		body = slices.Grow(body[:0], size)[:size]
		if _, err = io.ReadFull(in, body); err == nil && header[0] == 'A' {
			binary.BigEndian.PutUint32(header[:], crc32.Checksum(body, table))
			_, err = file.Write(body)
		}
		if err == nil {
			_, err = conn.Write(header[:4])
		}
	}
	return err
}
