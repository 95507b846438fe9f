#if canImport(FoundationNetworking)
import Foundation
import FoundationNetworking

/// Gives a file to Linux's `URLSession`. Its `uploadTask(with:fromFile:)` reads in the background, and ends the process
/// if the task is cancelled or answered during a read.
final class PayloadStream: InputStream {
    private let payload: Payload

    init(_ payload: Payload) {
        self.payload = payload
        super.init(data: Data())
    }

    override var hasBytesAvailable: Bool { payload.offset < payload.size }

    override func read(_ buffer: UnsafeMutablePointer<UInt8>, maxLength: Int) -> Int {
        // The buffer has room for `maxLength` bytes, and the pointer does not outlive this call.
        (try? payload.read(into: UnsafeMutableRawBufferPointer(start: buffer, count: maxLength))) ?? -1
    }

    func attach(to request: inout URLRequest) {
        request.httpBodyStream = self
        request.setValue("\(payload.size)", forHTTPHeaderField: "Content-Length")
        // A stream would go in chunks, which many file servers refuse. libcurl leaves out a header that is blank.
        request.setValue(" ", forHTTPHeaderField: "Transfer-Encoding")
    }
}
#endif
