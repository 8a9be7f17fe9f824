package server

const (
	// maxConnections bounds the connections of all protocols together.
	maxConnections = 65536
	// maxReservedFiles is the most descriptors that are kept from connections. Half are for the
	// store's tables, and the rest for its logs, the listeners and what sorts spill.
	maxReservedFiles = 2048
)

// shareFiles divides the descriptors that the process may have, so that no number of clients
// leaves the store unable to open a file.
func shareFiles(limit uint64) (connections, store int) {
	reserved := min(limit/2, maxReservedFiles)
	return int(min(limit-reserved, maxConnections)), int(reserved / 2)
}
