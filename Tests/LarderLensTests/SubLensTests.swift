import Larder
import LarderLens
import TestSupport
import TestTraits
import Testing

@Suite("Sub-lenses and defaults", .throttled)
struct SubLensTests {
    @Test("A lens names only its own type, and its value is current as soon as a write returns")
    func keyPaths() async throws {
        let fixture = try await Fixture()
        let enabled: Lens<Bool> = fixture.account.lens(\.protection, default: Protection()).lens(\.enabled)
        let readOnly: ReadOnlyLens<Bool> = enabled.asReadOnlyLens()
        let note: ReadOnlyLens<Int?> = fixture.account.asReadOnlyLens().lens(\.protection?.level)
        try await enabled.set(true)
        #expect(enabled.value && readOnly.value && note.value == 1)
        #expect(try await enabled.update { $0.toggle() } == false)
        #expect(fixture.stored == Account(protection: Protection()))
    }

    @Test("A lens by key sets and removes one member of a dictionary")
    func dictionaryKeys() async throws {
        let fixture = try await Fixture(stored: Account(flags: ["a": 1]))
        let flags = fixture.account.lens(\.flags)
        try await flags.lens(key: "b").set(2)
        #expect(flags.value == ["a": 1, "b": 2])
        try await flags.lens(key: "a").remove()
        try await flags.lens(key: "b").set(nil)
        #expect(fixture.stored == Account())
    }

    @Test("A lens by id follows its element when the array is reordered, and refuses another id")
    func elementIDs() async throws {
        let fixture = try await Fixture(stored: Account(devices: [Device(id: 1, name: "a"), Device(id: 2, name: "b")]))
        let devices = fixture.account.lens(\.devices)
        let name: Lens<String?> = devices.lens(id: 1).lens(\.name)
        try await devices.update { $0.reverse() }
        try await name.set("z")
        try await devices.lens(id: 3).set(Device(id: 3, name: "c"))
        try await devices.lens(id: 2).remove()
        let error = try await storageError { try await devices.lens(id: 1).lens(\.id).set(9) }
        #expect(error?.code == .invalidArgument)
        #expect(fixture.stored?.devices == [Device(id: 1, name: "z"), Device(id: 3, name: "c")])
    }

    @Test("Lenses go through untyped JSON by key, by id and by key path, and replace no value of another kind")
    func trees() async throws {
        let start: JSONValue = ["devices": [["id": 7, "name": "a"]], "volume": 3]
        let root = try await Lens(MemoryStorage<String, JSONValue>().singleKey("tree"), default: start)
        let name = root.lens(key: "devices").lens(id: 7).lens(key: "name")
        #expect(name.value == "a")
        try await name.set("b")
        try await root.lens(\.["alerts"]["sound"]).set("chime")
        let underNothing = try await storageError { try await root.lens(key: "none").lens(key: "x").set(1) }
        let underNumber = try await storageError { try await root.lens(key: "volume").lens(key: "x").set(1) }
        #expect([underNothing?.code, underNumber?.code] == [.notFound, .invalidArgument])
        let expected: JSONValue = ["devices": [["id": 7, "name": "b"]], "volume": 3, "alerts": ["sound": "chime"]]
        #expect(root.value == expected)
    }

    @Test("A lens through an absent parent reads nil, and fires when the parent appears and goes")
    func absentParent() async throws {
        let protection = try await Fixture().account.lens(\.protection)
        let level: Lens<Int?> = protection.lens(\.level)
        let values = level.values.makeAsyncIterator()
        try await protection.set(Protection(level: 4))
        try await protection.remove()
        #expect(try await values.take(3) == [nil, 4, nil])
    }

    @Test("Writing under a parent with neither a value nor a default throws, and removing does nothing")
    func writingUnderNothing() async throws {
        let fixture = try await Fixture()
        let protection = fixture.account.lens(\.protection)
        let note: Lens<String?> = protection.lens(\.note)
        let errors = [
            try await storageError { try await protection.lens(\.level).set(2) },
            try await storageError { try await note.set("x") },
            try await storageError { try await protection.lens(\.note, default: "").set("x") },
        ]
        try await note.remove()
        #expect(errors.map { $0?.code } == [.notFound, .notFound, .notFound])
        #expect(fixture.stored == nil)

        try await protection.set(Protection())
        #expect(try await storageError { try await protection.lens(\.level).set(nil) }?.code == .invalidArgument)
    }

    @Test("A root without a default reads nil until it is set")
    func optionalRoot() async throws {
        let memory = MemoryStorage<String, [String: Int]>()
        let root: Lens<[String: Int]?> = try await Lens(memory.singleKey("flags"))
        #expect(try await storageError { try await root.lens(key: "a").set(1) }?.code == .notFound)
        try await root.set([:])
        try await root.lens(key: "a").set(1)
        #expect(memory.peek(forKey: "flags") == ["a": 1])
        try await root.set(nil)
        #expect(root.value == nil && memory.peek(forKey: "flags") == nil)
    }

    @Test("The higher default wins, and a child's applies where that has nil")
    func precedence() async throws {
        let higher = Account(protection: Protection(level: 5))
        let fixtures = [
            try await Fixture(default: higher), try await Fixture(stored: Account(), default: higher),
            try await Fixture(), try await Fixture(stored: Account(protection: Protection(level: 2)), default: higher),
        ]
        let levels = fixtures.map { $0.account.lens(\.protection, default: Protection(level: 9)).value.level }
        #expect(levels == [5, 5, 9, 2])
    }

    @Test("Reading never saves a default, and writing a child saves its parents' defaults")
    func promotion() async throws {
        let fixture = try await Fixture(default: Account(name: "new"))
        let enabled = fixture.account.lens(\.protection, default: Protection(level: 9)).lens(\.enabled)
        _ = try await (enabled.value, enabled.retrieve(), enabled.values.makeAsyncIterator().take(1), enabled.reload())
        #expect(fixture.storage.calls.allSatisfy { $0.operation == .retrieve })
        #expect(try await !enabled.contains(SingleKey()))
        try await enabled.set(true)
        #expect(fixture.stored == Account(name: "new", protection: Protection(enabled: true, level: 9)))
    }

    @Test("Removing gives a part its default again, and removing the root removes what was stored")
    func removal() async throws {
        let fixture = try await Fixture(stored: Account(name: "Ada", visits: 3, protection: Protection(level: 2)))
        try await fixture.account.lens(\.name).remove()
        try await fixture.account.lens(\.protection, default: Protection()).remove()
        #expect(fixture.stored == Account(visits: 3))
        try await fixture.account.remove()
        #expect(fixture.stored == nil && fixture.account.value == Account())
    }
}
