// Keys are taken apart by their bytes: a `Character` can span a separator and the start of an id.
extension String {
    func starts(withBytesOf prefix: String) -> Bool { withBytes { own in prefix.withBytes(own.starts(with:)) } }

    func dropping(bytes count: Int) -> String { withBytes { String($0.dropFirst(count)) } }

    /// Of an index entry: its group.
    var beforeSpace: String { withBytes { String($0.prefix { $0 != UInt8(ascii: " ") }) } }

    /// Of an index entry: its position. Nil for a group.
    var afterSpace: String? {
        withBytes { bytes in bytes.firstIndex(of: UInt8(ascii: " ")).map { String(bytes[($0 + 1)...]) } }
    }

    /// Splits a stored key after its second colon, into the prefix of its type and its id.
    var prefixAndID: (prefix: String, id: String)? {
        withBytes { bytes in
            guard let first = bytes.firstIndex(of: UInt8(ascii: ":")),
                let second = bytes[(first + 1)...].firstIndex(of: UInt8(ascii: ":"))
            else { return nil }
            return (String(bytes[...second]), String(bytes[(second + 1)...]))
        }
    }

    private init(_ bytes: Slice<UnsafeBufferPointer<UInt8>>) {
        self.init(decoding: UnsafeBufferPointer(rebasing: bytes), as: UTF8.self)
    }

    /// The buffer is only valid within `body`, and every caller here copies what it keeps.
    private func withBytes<Output>(_ body: (UnsafeBufferPointer<UInt8>) -> Output) -> Output {
        var text = self
        return text.withUTF8(body)
    }
}
