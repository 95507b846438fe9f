extension String {
    /// The UTF-8 of the NFC form: the same bytes for exactly those strings that Swift calls equal.
    ///
    /// This is the standard library's own normalization, the one behind `==`. Foundation's disagrees with it.
    package var nfcBytes: [UInt8] {
        var bytes = Array(utf8)
        if bytes.reduce(0, |) < 0x80 { return bytes }
        bytes.removeAll(keepingCapacity: true)
        _withNFCCodeUnits { bytes.append($0) }
        return bytes
    }

    /// The spelling under which a key or a tag is stored.
    package var nfc: String {
        utf8.allSatisfy { $0 < 0x80 } ? self : String(decoding: nfcBytes, as: UTF8.self)
    }

    /// What follows `prefix`, or nil if the string does not start with it.
    ///
    /// Unlike `hasPrefix`, this matches when the rest starts with a combining mark.
    package func removingKeyPrefix(_ prefix: String) -> String? {
        let (bytes, prefix) = (nfcBytes, prefix.nfcBytes)
        return bytes.starts(with: prefix) ? String(decoding: bytes.dropFirst(prefix.count), as: UTF8.self) : nil
    }
}
