import Foundation

/// A file that is open. It closes with this value.
struct OpenFile: ~Copyable {
    private let descriptor: Int32

    /// Opens a file for reading. Nil if there is no such file.
    init?(path: String) throws(SystemCallError) {
        // Without `O_NONBLOCK`, a pipe that someone left in the folder would hang the call.
        let descriptor = try systemCallIfPresent("open") {
            path.withCString { open($0, O_RDONLY | O_CLOEXEC | O_NONBLOCK) }
        }
        guard let descriptor else { return nil }
        self.descriptor = descriptor
    }

    init(owning descriptor: Int32) { self.descriptor = descriptor }

    deinit { close(descriptor) }

    func status() throws(SystemCallError) -> FileStatus {
        var status = stat()
        try systemCall("fstat") { fstat(descriptor, &status) }
        return FileStatus(status)
    }

    /// Passes `body` up to `count` bytes from the start of the file, in one system call. They must not outlive it.
    func withStart<Result>(count: Int, _ body: (UnsafeRawBufferPointer) throws -> Result) throws -> Result {
        try withUnsafeTemporaryAllocation(byteCount: count, alignment: 16) { buffer in
            let count = try systemCall("read") { read(descriptor, buffer.baseAddress, count) }
            return try body(UnsafeRawBufferPointer(rebasing: buffer[..<count]))
        }
    }

    /// Reads exactly `count` bytes.
    func data(at offset: Int, count: Int) throws -> Data {
        guard count > 0 else { return Data() }
        // `Data(count:)` would first fill the memory with zeros. The data owns it from here on, and is only returned
        // once every byte has been written.
        guard let bytes = malloc(count) else { throw SystemCallError("malloc", code: ENOMEM) }
        var done = 0
        defer { if done < count { free(bytes) } }
        while done < count {
            let more = try systemCall("read") {
                pread(descriptor, bytes + done, min(count - done, Self.largestTransfer), off_t(offset + done))
            }
            guard more > 0 else { throw MalformedBytes("it is cut short") }
            done += more
        }
        return Data(bytesNoCopy: bytes, count: count, deallocator: .free)
    }

    /// Writes up to some megabytes in place.
    func write(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws(SystemCallError) {
        let count = try systemCall("write") { pwrite(descriptor, bytes.baseAddress, bytes.count, off_t(offset)) }
        guard count == bytes.count else { throw SystemCallError("write", code: ENOSPC) }
    }

    func flush() throws(SystemCallError) { try flushToDevice(descriptor) }

    /// Apple's systems refuse to read or write 2 GiB in one call.
    static let largestTransfer = 1 << 30
}
