#if canImport(FoundationNetworking)
import Foundation

/// A request's body, which libcurl reads a buffer at a time, as the socket takes it.
final class Payload {
    private enum Source {
        case bytes(Data)
        case file(FileHandle)
    }

    let size: Int64
    private(set) var offset: Int64 = 0
    private let source: Source

    /// Nil for a request that has no body, not even an empty one.
    init?(of transfer: Transfer) throws {
        if let upload = transfer.upload {
            let (file, size) = try upload.open()
            (source, self.size) = (.file(file), size)
        } else if transfer.request.body != nil || [.post, .put, .patch].contains(transfer.request.method) {
            let bytes = transfer.request.body ?? Data()
            (source, size) = (.bytes(bytes), Int64(bytes.count))
        } else {
            return nil
        }
    }

    /// Returns how many bytes it has put in `buffer`, which is 0 at the end.
    func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
        let wanted = Int(min(Int64(buffer.count), size - offset))
        guard wanted > 0 else { return 0 }
        let count =
            switch source {
            case .bytes(let bytes): bytes.dropFirst(Int(offset)).prefix(wanted).copyBytes(to: buffer)
            case .file(let file): pread(file.fileDescriptor, buffer.baseAddress, wanted, off_t(offset))
            }
        guard count > 0 else {
            throw URLError(.requestBodyStreamExhausted, reason: "the file to send has shrunk, or cannot be read")
        }
        offset += Int64(count)
        return count
    }
}
#endif
