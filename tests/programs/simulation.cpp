// A small SimGrid simulation: producers compute and send, and one consumer computes and receives.
#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Mailbox.hpp>
#include <simgrid/s4u/NetZone.hpp>

#include "workloads/work.hpp"

using namespace workload;
namespace s4u = simgrid::s4u;

namespace {

constexpr int kProducers = 20;
constexpr int kMessages = 100;

void produce() {
  static int payload = 0;
  for (int i = 0; i < kMessages; ++i) {
    spin_for(100us);
    s4u::this_actor::execute(1e6);
    s4u::Mailbox::by_name("box")->put(&payload, 1000);
  }
}

void consume() {
  for (int i = 0; i < kProducers * kMessages; ++i) {
    s4u::Mailbox::by_name("box")->get<int>();
    spin_for(50us);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const s4u::Engine engine(&argc, argv);
  s4u::NetZone* zone = s4u::create_full_zone("zone");
  s4u::Host* host = zone->create_host("host", 1e9);
  zone->seal();
  for (int i = 0; i < kProducers; ++i) {
    s4u::Actor::create("producer", host, [] { in_alpha(produce); });
  }
  s4u::Actor::create("consumer", host, [] { in_beta(consume); });
  engine.run();
}
