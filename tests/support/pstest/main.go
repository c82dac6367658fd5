// Serves Google's fake Pub/Sub on a free loopback port, which it prints, until stdin closes.
package main

import (
	"fmt"
	"io"
	"os"

	"cloud.google.com/go/pubsub/v2/pstest"
)

func main() {
	server := pstest.NewServerWithAddress("127.0.0.1:0")
	fmt.Println(server.Addr)
	io.Copy(io.Discard, os.Stdin)
}
