// The peer: Thrust, CUB and the CUDA runtime doing the benchmark's work, one request at a time.
//
// It greets with one line that names the card and the CCCL version. Each line `case n name=value...` on standard input
// is then answered by `microseconds check-value` or by `error text`. `peer --list` prints the cases and needs no GPU.
#include <thrust/version.h>

#include <climits>
#include <iostream>
#include <sstream>

#include "common.cuh"

namespace {

std::string greeting() {
    cudaDeviceProp card;
    check(cudaGetDeviceProperties(&card, 0));
    std::ostringstream line;
    line << card.name << ", CCCL " << THRUST_MAJOR_VERSION << '.' << THRUST_MINOR_VERSION << '.'
         << THRUST_SUBMINOR_VERSION;
    return line.str();
}

std::string answer(const std::string& request) {
    std::istringstream words(request);
    std::string name;
    long long n;
    if (!(words >> name >> n)) throw std::runtime_error("expected `case n`, got `" + request + "`");
    auto found = Cases::all().find(name);
    if (found == Cases::all().end()) throw std::runtime_error("no case is named " + name);
    if (n < 1 || n > INT_MAX) throw std::runtime_error("n must be from 1 to 2^31 - 1, got " + std::to_string(n));

    Shape shape;
    for (std::string name, value; std::getline(words >> std::ws, name, '=') && words >> value;) {
        shape.settings[name] = value;
    }

    Measurement result = found->second.run(int(n), shape);
    check(cudaGetLastError());

    // The exponent of the scientific form is what tells an f64 check value from a u64 one.
    std::ostringstream line;
    line.precision(16);
    line << std::scientific << result.microseconds << ' ';
    std::visit([&](auto value) { line << value; }, result.value);
    return line.str();
}

void reply(const std::function<std::string()>& line) {
    try {
        std::cout << line() << std::endl;
    } catch (const std::exception& error) {
        cudaGetLastError();  // Cleared, or the next case would report it again.
        std::cout << "error " << error.what() << std::endl;
    }
}

}  // namespace

const std::string& Shape::word(const char* name) const {
    auto found = settings.find(name);
    if (found == settings.end()) throw std::runtime_error(std::string("the case needs the setting ") + name);
    return found->second;
}

int main(int argc, char** argv) {
    if (argc > 1 && argv[1] == std::string("--list")) {
        for (const auto& entry : Cases::all()) std::cout << entry.first << '\n';
        return 0;
    }
    reply(greeting);
    for (std::string request; std::getline(std::cin, request);) reply([&] { return answer(request); });
}
