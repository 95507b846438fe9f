import Foundation

extension StorageProtocol where Value == Data {
    /// Stores a model as JSON with its version number, and migrates older versions as they are read.
    ///
    ///     let cities = disk.mapVersionedJSON(ModelVersions(CityV1.self).migrating(to: City.self) { City($0) })
    ///
    /// Reading never writes. A value from a newer version, or one that cannot be migrated, is `.undecodable`, so
    /// `update` leaves it as it is. Do not change a coder after passing it in.
    public func mapVersionedJSON<Model: Encodable>(
        _ versions: ModelVersions<Model>, decoder: JSONDecoder = JSONDecoder(), encoder: JSONEncoder = JSONEncoder()
    ) -> Storage<Key, Model> {
        mapValues(with: Codec(reading: versions.codec(decoder), writing: versions.codec(encoder)))
    }
}

extension ReadOnlyStorageProtocol where Value == Data {
    /// Decodes JSON that has a version number, migrating older versions.
    public func mapVersionedJSON<Model>(
        _ versions: ModelVersions<Model>, decoder: JSONDecoder = JSONDecoder()
    ) -> ReadOnlyStorage<Key, Model> {
        mapReadValues(with: versions.codec(decoder))
    }
}

extension WriteOnlyStorageProtocol where Value == Data {
    /// Writes a model as JSON with its version number.
    public func mapVersionedJSON<Model: Encodable>(
        _ versions: ModelVersions<Model>, encoder: JSONEncoder = JSONEncoder()
    ) -> WriteOnlyStorage<Key, Model> {
        mapWrittenValues(with: versions.codec(encoder))
    }
}

extension ModelVersions {
    private var name: String { "mapVersionedJSON(\(Model.self), version \(current))" }

    fileprivate func codec<Key>(_ decoder: JSONDecoder) -> Codec<Key, Data, Model> {
        Codec(name, decode: { data, _ in try decode(data, with: decoder) })
    }

    fileprivate func codec<Key>(_ encoder: JSONEncoder) -> Codec<Key, Data, Model> where Model: Encodable {
        Codec(name, encode: { model, _ in try encode(model, with: encoder) })
    }

    func decode(_ data: Data, with decoder: JSONDecoder) throws -> Model {
        try data.parseJSON { try decoder.decode(Envelope<Model>.self, from: $0, configuration: self).model }
    }

    func encode(_ model: Model, with encoder: JSONEncoder) throws -> Data where Model: Encodable {
        try Nesting.walk(Model.self) { try encoder.encode(Envelope(model: model, version: current)) }
    }
}

/// `{"$larder": 1, "version": 3, "value": …}`, where the first member is the envelope's own version.
private struct Envelope<Model: Decodable & Sendable> {
    private enum Member: String, CodingKey {
        case format = "$larder"
        case version
        case value
    }

    private static var format: Int { 1 }

    let model: Model
    let version: Int
}

extension Envelope: DecodableWithConfiguration {
    init(from decoder: any Decoder, configuration versions: ModelVersions<Model>) throws {
        func refusal(_ problem: String, _ advice: String) -> CodecFailure {
            CodecFailure(.undecodable, "\(problem). The stored bytes are unchanged. \(advice).")
        }

        // Anything but an object with the marker is JSON that was stored without a version.
        guard let members = try? decoder.container(keyedBy: Member.self), members.contains(.format) else {
            guard let adopted = versions.adopted else {
                throw refusal("has no version", "Add adoptingUnversionedJSON() after the version that it is")
            }
            self.init(model: try versions.migrate(adopted, decoder), version: adopted)
            return
        }
        let format = try members.decode(Int.self, forKey: .format)
        guard format == Self.format else { throw CodecFailure.unknownFormat(format, of: "mapVersionedJSON") }
        let version = try members.decode(Int.self, forKey: .version)
        guard (versions.oldest...versions.current).contains(version) else {
            throw refusal(
                "is version \(version) of \(Model.self), and this program reads \(versions.oldest) to \(versions.current)",
                version > versions.current ? "Update the program" : "Add a migration from that version")
        }
        // A decoder for a missing member would give null, which an optional model would accept.
        guard members.contains(.value) else { throw MalformedBytes("its envelope has no value") }
        self.init(model: try versions.migrate(version, members.superDecoder(forKey: .value)), version: version)
    }
}

extension Envelope: Encodable where Model: Encodable {
    func encode(to encoder: any Encoder) throws {
        var members = encoder.container(keyedBy: Member.self)
        try members.encode(Self.format, forKey: .format)
        try members.encode(version, forKey: .version)
        try members.encode(model, forKey: .value)
    }
}
