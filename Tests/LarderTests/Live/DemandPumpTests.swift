import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("The pump behind the Combine adapter", .throttled)
struct DemandPumpTests {
    @Test("It takes no more than was asked for, and passes on the end")
    func demand() async throws {
        let (pump, taken, heard) = (DemandPump(), Recorder<Int>(), Recorder<Int?>())
        let sequence = StorageSequence<Int, Never> {
            {
                taken.add(0)
                return taken.all.count <= 4 ? taken.all.count : nil
            }
        }
        pump.start(sequence) { element in
            heard.add(element)
            return element == 1 ? 1 : 0
        } finish: { _ in
            heard.add(nil)
        }
        pump.request(1)
        try await eventually { heard.all.count >= 2 }
        await MainActor.run {}
        #expect(taken.all.count == 2)
        pump.request(.max)
        pump.request(.max)
        try await eventually { heard.all.count == 5 }
        #expect(heard.all == [1, 2, 3, 4, nil])
    }

    @Test("A failure ends it, and cancelling ends the observation without a word", arguments: [true, false])
    func ending(fails: Bool) async throws {
        let (pump, storage, heard) = (DemandPump(), ScriptedStorage(["key": 1]), Recorder<String>())
        if fails { storage.failNextRead(with: TestFailure()) }
        pump.start(storage.values(forKey: "key")) { _ in
            heard.add("value")
            pump.cancel()
            return 0
        } finish: { failure in
            heard.add(failure == nil ? "end" : "failure")
        }
        pump.request(.max)
        try await eventually { !heard.all.isEmpty && storage.context.tier.events.observerCount == 0 }
        #expect(heard.all == [fails ? "failure" : "value"])
    }
}
