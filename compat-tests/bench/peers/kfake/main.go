// Kfake serves franz-go's kfake with a data folder, for the benchmark: kfake PORT FOLDER.
package main

import (
	"log"
	"os"
	"strconv"

	"github.com/twmb/franz-go/pkg/kfake"
)

func main() {
	port, err := strconv.Atoi(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	if _, err := kfake.NewCluster(kfake.Ports(port), kfake.DataDir(os.Args[2])); err != nil {
		log.Fatal(err)
	}
	select {}
}
