import Foundation

/// A file of any size, as the value of a ``FileStorage``.
///
///     let episode = try await episodes.retrieve(forKey: url)
///     player.replaceCurrentItem(with: AVPlayerItem(url: episode.url))
///
/// While you hold one that a storage gave you, its file stays at ``url`` with the same bytes, even if its key is
/// replaced, removed or evicted, by this process or another. Holding it takes no file descriptor of its own.
///
/// - Important: Keep this value, and not just its URL, for as long as the file is needed. Only ever read the file.
/// - Warning: Holding it holds a file lock, and iOS ends an app that is suspended with one in a shared container.
public struct StoredFile: Sendable, CustomStringConvertible {
    enum Place {
        case toMove(URL)
        case toCopy(URL)
        case held(HeldBody, size: Int64)
    }

    /// Copies of the value share it, so that they all follow a move.
    let place: Locked<Place>

    /// Stands for a file that a ``FileStorage`` is to take over. Nothing happens to it until then.
    ///
    /// On the same volume no byte is copied. The file is gone from `url` once the write has succeeded, and this value
    /// then refers to the stored file. If the write fails, the file stays. An upload alone never removes it.
    public init(moving url: URL) { place = Locked(.toMove(url)) }

    /// Stands for a file that a ``FileStorage`` is to copy. It must stay as it is until the write has returned.
    public init(copying url: URL) { place = Locked(.toCopy(url)) }

    init(_ body: HeldBody, size: Int64) { place = Locked(.held(body, size: size)) }

    /// Where the file is.
    public var url: URL {
        switch place.withLock({ $0 }) {
        case .toMove(let url), .toCopy(let url): url
        case .held(let body, _): URL(filePath: body.path, directoryHint: .notDirectory)
        }
    }

    /// The file's length in bytes. For one that is yet to be stored, this looks at the file, and is 0 if there is none.
    public var size: Int64 {
        if case .held(_, let size) = place.withLock({ $0 }) { return size }
        return Int64((try? FileStatus(path: url.path(percentEncoded: false)))?.size ?? 0)
    }

    /// The file's path and size.
    public var description: String { "\(url.path(percentEncoded: false)) (\(size) bytes)" }
}
