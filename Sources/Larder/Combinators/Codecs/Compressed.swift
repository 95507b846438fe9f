import Foundation

extension StorageProtocol where Value == Data {
    /// Compresses values with zlib.
    ///
    ///     let pages = disk.compressed().mapString()
    ///
    /// A value that would not shrink is stored as it is, behind five bytes that say so.
    ///
    /// - Parameters:
    ///   - valueSizeLimit: The largest value, in bytes before compression. A larger one is `.limitExceeded`, and is
    ///     neither written nor inflated.
    ///   - adoptingUncompressed: Whether values that were stored without this codec are read as they are. Otherwise
    ///     they are `.undecodable`.
    public func compressed(
        valueSizeLimit: Int = StorageLimits().valueSize, adoptingUncompressed: Bool = false
    ) -> Storage<Key, Data> {
        mapValues(with: .compressing(CompressedFormat(limit: valueSizeLimit, adoptsUncompressed: adoptingUncompressed)))
    }
}

extension ReadOnlyStorageProtocol where Value == Data {
    /// Reads values that were written through `compressed()`, inflating none to more than `valueSizeLimit` bytes.
    public func compressed(
        valueSizeLimit: Int = StorageLimits().valueSize, adoptingUncompressed: Bool = false
    ) -> ReadOnlyStorage<Key, Data> {
        mapReadValues(
            with: .compressing(CompressedFormat(limit: valueSizeLimit, adoptsUncompressed: adoptingUncompressed)))
    }
}

extension WriteOnlyStorageProtocol where Value == Data {
    /// Compresses values of up to `valueSizeLimit` bytes with zlib.
    public func compressed(valueSizeLimit: Int = StorageLimits().valueSize) -> WriteOnlyStorage<Key, Data> {
        mapWrittenValues(with: .compressing(CompressedFormat(limit: valueSizeLimit, adoptsUncompressed: false)))
    }
}

extension Codec where Stored == Data, Value == Data {
    fileprivate static func compressing(_ format: CompressedFormat) -> Self {
        Codec(
            "compressed", decode: { data, _ in try format.unpack(data) }, encode: { data, _ in try format.pack(data) })
    }
}
