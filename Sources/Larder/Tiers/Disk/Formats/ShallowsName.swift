import Foundation

/// The names that Shallows gives its files: the key's UTF-8 in padded base64url or, earlier, in padded base64.
///
/// In base64 a `/` made a subfolder, or was dropped if it came last. UTF-8 never encodes to a leading or double one.
enum ShallowsName {
    private static let longestComponent = 255
    /// Keeps a search from following a loop of symbolic links.
    private static let deepestNesting = 32

    /// Every name that the key may have. Shallows did not normalize keys, so each likely spelling is tried.
    static func candidates(for key: String) -> [String] {
        var names: [String] = []
        for spelling in [key.nfc, key, key.decomposedStringWithCanonicalMapping] {
            names += Self.names(ofSpelling: spelling).filter { !names.contains($0) }
        }
        return names
    }

    /// The key as it was spelled, or nil if Shallows would not have made this name.
    static func key(of name: String) -> String? {
        let encoded = name.utf8.count % 4 == 3 ? name + "/" : name
        guard let bytes = EntryName.decode(base64: encoded.utf8), let key = String(validating: bytes, as: UTF8.self)
        else { return nil }
        return names(ofSpelling: key).contains(name) ? key : nil
    }

    /// The files at or beneath `name` that have such a name.
    static func files(at name: String, in folder: Folder, depth: Int = 0) throws -> [String] {
        guard isBase64(name), let status = try folder.status(of: name) else { return [] }
        if status.isRegular { return key(of: name) == nil ? [] : [name] }
        guard status.isFolder, depth < deepestNesting, canStartName(name + "/") else { return [] }
        return try Folder(path: folder.path(of: name)).names().flatMap {
            try files(at: "\(name)/\($0)", in: folder, depth: depth + 1)
        }
    }

    private static func names(ofSpelling key: String) -> [String] {
        let standard = Data(key.utf8).base64EncodedString()
        let urlSafe = String(standard.map { $0 == "+" ? "-" : $0 == "/" ? "_" : $0 })
        let names = urlSafe == standard ? [standard] : [urlSafe, standard.split(separator: "/").joined(separator: "/")]
        return names.filter { name in
            !name.isEmpty && name.utf8.split(separator: UInt8(ascii: "/")).allSatisfy { $0.count <= longestComponent }
        }
    }

    private static func isBase64(_ name: String) -> Bool {
        name.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "+/-_=".contains($0)) }
    }

    /// Whether the text encodes the start of some UTF-8, which rules out nearly all of the user's own subfolders.
    private static func canStartName(_ text: String) -> Bool {
        guard text.utf8.count % 4 != 1, let bytes = EntryName.decode(base64: text.utf8.prefix(text.utf8.count / 4 * 4))
        else { return false }
        return (0...3).contains { String(validating: bytes.dropLast($0), as: UTF8.self) != nil }
    }
}
