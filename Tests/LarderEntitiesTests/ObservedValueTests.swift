import Larder
import LarderEntities
import TestSupport
import TestTraits
import Testing

@MainActor
@Suite("Observable handles on entities", .throttled)
struct ObservedValueTests {
    private struct Note: Identifiable, Equatable {
        let id: Int
        var text: String
    }

    @Test("An observed value has the entity in the first frame, edits it, and follows its removal")
    func entity() async throws {
        let entities = EntityStore()
        let note = try await entities.store(Note(id: 1, text: "a"))
        let observed = ObservedValue(entities.storage(for: Note.self), forKey: 1)
        #expect(observed.value?.text == "a")
        observed[\.text, default: ""] = "b"
        await observed.flush()
        #expect(note.value?.text == "b")
        try await entities.remove(Note.self, id: 1)
        try await eventually { observed.value == nil }
    }
}
